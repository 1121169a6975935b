from harness.views.recordings import chunk_map, split
from harness.wire import Chunk, Recording
from tests.views.students import recording


def test_each_piece_knows_the_read_that_completed_it():
    body = recording(["a", "bc"], ["d"]).body
    middle = body.index(b"bc")
    halves = Recording((Chunk(0, body[:middle]), Chunk(1, body[middle:])))
    assert [(piece.text, piece.read) for piece in split(halves)] == [("a", 0), ("bc", 1), ("d", 1)]
    assert f"  {middle} (1) {len(body) - middle} (2)" in str(chunk_map(halves)).splitlines()


def test_pieces_join_to_the_text_of_every_real_recording(shared_streams):
    paths = sorted((shared_streams / "local").iterdir())
    assert paths
    for real in map(Recording.load, paths):
        assert "".join(p.text for p in split(real) if p.tool is None) == real.reply().text
