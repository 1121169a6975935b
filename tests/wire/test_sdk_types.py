"""A field that we ignore can change a reply's meaning, so each one needs a decision.

These tests walk the installed SDKs' own types. After an upgrade, they name what is new: handle it
in the dialect's reader, or list it below under the reason why it is harmless.
"""

import json
import typing

import pytest
from openai.types import chat, responses
from pydantic import BaseModel, create_model

from harness.jobs import DECISIONS
from harness.wire import examine, read_reply
from harness.wire.dialects import anthropic, gemini, ollama, openai_chat, openai_responses
from tests.marks import slow_after
from tests.sdks import sdk
from tests.wire.bodies import sse
from tests.wire.sdk_walk import kinds_in, unmentioned, words_in

READ_FOR_EVERY_DIALECT = {"type", "error", "message"}
HARMLESS = {
    "openai-chat": {
        "bookkeeping": """created metadata model obfuscation service_tier system_fingerprint
            completion_tokens_details prompt_tokens prompt_tokens_details total_tokens""",
        "notes on the text, which leave it as it is": "annotations logprobs moderation",
        "not text": "audio",
        "any role opens a reply": "role=assistant role=developer role=system role=tool role=user",
    },
    "openai-responses": {
        "bookkeeping": """completed_at content_index created_at created_by input_tokens
            input_tokens_details input_transformations item_id output_tokens_details role
            prompt_cache_diagnostics sequence_number tool_usage total_tokens
            type=response.in_progress type=response.queued""",
        "the request, repeated": """access_programs background conversation description image
            instructions max_tool_calls metadata parallel_tool_calls previous_response_id prompt
            prompt_cache_key prompt_cache_options prompt_cache_retention
            safety_identifier service_tier temperature tool_choice tools top_logprobs top_p
            truncation user verbosity schema type=json_object
            context effort experimental generate_summary mode""",
        "the reasoning itself": "encrypted_content summary type=reasoning_text",
        "notes on the text, which leave it as it is": """logprobs moderation
            type=response.output_text.annotation.added""",
        "details of an error, which ends the reply anyway": "code misalignment param",
        "details of an item that pauses the reply, or that the server runs": """action actions
            environment fingerprint operation pending_safety_checks server_label""",
        "says where a call came from; its name and arguments stand": "async caller namespace",
        "read by a rule, which another test here tries on every item": """phase=commentary
            type=output_text type=tool_search_call type=video_metadata_call type=video_read_call
            type=apply_patch_call_output type=clock_call_output type=computer_call_output
            type=custom_tool_call_output type=function_call_output type=local_shell_call_output
            type=mcp_approval_response type=program_output type=shell_call_output
            type=tool_search_output type=video_metadata_call_output type=video_read_call_output""",
        "the server's own work": """type=additional_tools type=code_interpreter_call
            type=compaction type=configuration_update type=current_time_reminder
            type=file_search_call type=image_generation_call type=mcp_call type=mcp_list_tools
            type=reasoning_deadline type=web_search_call""",
        "the progress of an item that is not text": " ".join(
            f"type=response.{item}.{stage}"
            for item, stages in {
                "audio": "delta done transcript.delta transcript.done",
                "code_interpreter_call": "completed in_progress interpreting",
                "code_interpreter_call_code": "delta done",
                "compaction": "compacting",
                "file_search_call": "completed in_progress searching",
                "image_generation_call": "completed generating in_progress partial_image",
                "mcp_call": "completed failed in_progress",
                "mcp_call_arguments": "delta done",
                "mcp_list_tools": "completed failed in_progress",
                "reasoning_summary_part": "added done",
                "reasoning_summary_text": "delta done",
                "reasoning_text": "delta done",
                "shell_call_command": "added delta done",
                "shell_call_output_content": "delta done",
                "web_search_call": "completed in_progress searching",
            }.items()
            for stage in stages.split()
        ),
        "comes again in the whole item": """type=response.content_part.added
            type=response.content_part.done type=response.output_text.done
            type=response.refusal.done""",
    },
    "anthropic": {
        "bookkeeping": """cache_creation cache_creation_input_tokens cache_read_input_tokens
            container context_management diagnostics fallback_credit inference_geo input_tokens
            input_transformations iterations model output_tokens_details role server_tool_use
            service_tier speed""",
        "notes on the text, which leave it as it is": "citations type=citations_delta",
        "the SDK's message holds replayed text too": "replayed",
        "details of the stop_reason": "stop_details",
        "says where a call came from; its name and arguments stand": "caller toolset_name",
        "the block before it is marked incomplete, if it is not to count": "type=fallback",
        "copies of what was left out of the content": """type=incomplete_mcp_tool_use
            type=incomplete_server_tool_use type=incomplete_text type=incomplete_thinking
            type=incomplete_tool_use""",
        "the server's own work": """encrypted_content signature tool_changes
            type=advisor_tool_result type=bash_code_execution_tool_result
            type=code_execution_tool_result type=compaction_delta type=container_upload
            type=mcp_tool_listing type=mcp_tool_result type=mcp_tool_use type=redacted_thinking
            type=server_tool_use type=signature_delta type=text_editor_code_execution_tool_result
            type=thinking_delta type=tool_search_tool_result
            type=web_fetch_tool_result type=web_search_tool_result""",
    },
    "gemini": {
        "bookkeeping": """cacheTokensDetails cachedContentTokenCount candidatesTokensDetails
            createTime modelStatus promptTokenCount promptTokensDetails serviceTier
            tokenCount toolUsePromptTokenCount toolUsePromptTokensDetails
            totalTokenCount trafficType""",
        "added by the SDK": "automaticFunctionCallingHistory parsed sdkHttpResponse",
        "notes on the text, which leave it as it is": """avgLogprobs citationMetadata
            groundingMetadata logprobsResult partMetadata urlContextMetadata""",
        "details of a reason": "blockReasonMessage continuationToken finishMessage safetyRatings",
        "every value of these fields means the same": """blockReason=BLOCKED_REASON_UNSPECIFIED
            blockReason=JAILBREAK nullValue=NULL_VALUE""",
        "not text": """audioMetadata audioTranscription documentMetadata fileData imageMetadata
            inlineData mediaProcessing mediaResolution speechMetadata spreadsheetMetadata
            videoMetadata""",
        "the server's own work": """codeExecutionResult executableCode functionResponse toolCall
            toolResponse""",
    },
    "ollama": {
        "bookkeeping": """context created_at eval_duration load_duration prompt_eval_count
            prompt_eval_duration role tool_name total_duration""",
        "not text": "completed image images logprobs total",
    },
}
READERS = {
    "openai-chat": [openai_chat],
    "openai-responses": [openai_responses],
    "anthropic": [anthropic],
    "gemini": [gemini],
    "ollama": [ollama],
}


EVENT_TYPES = {
    "openai-chat": lambda: chat.ChatCompletionChunk | chat.ChatCompletion,
    "openai-responses": lambda: responses.ResponseStreamEvent,
    "anthropic": lambda: (
        sdk("anthropic.types").RawMessageStreamEvent
        | sdk("anthropic.types.beta").BetaRawMessageStreamEvent
    ),
    "gemini": lambda: sdk("google.genai.types").GenerateContentResponse,
    "ollama": lambda: sdk("ollama").ChatResponse | sdk("ollama").GenerateResponse,
}


def handled(dialect):
    return words_in(*READERS[dialect]) | READ_FOR_EVERY_DIALECT


@pytest.mark.parametrize("dialect", slow_after(1, READERS))
def test_all_that_an_sdk_knows_is_handled_or_listed_as_harmless(dialect):
    listed = set(" ".join(HARMLESS[dialect].values()).split())
    assert unmentioned(EVENT_TYPES[dialect](), handled(dialect)) == listed


def test_the_walk_finds_a_new_event_item_reason_and_field():
    def model(kind, **fields):
        return create_model(kind, __base__=BaseModel, type=typing.Literal[kind], **fields)

    item = model("message", status=typing.Literal["completed", "half"], retracted=bool)
    added = model("response.output_item.added", item=item | model("new_call"))
    assert unmentioned(added | model("response.new"), handled("openai-responses")) == {
        "type=response.new",
        "type=new_call",
        "status=half",
        "retracted",
    }


@pytest.mark.slow
def test_each_reason_of_an_sdk_is_in_its_readers_table():
    choice = chat.chat_completion_chunk.Choice.model_fields["finish_reason"].annotation
    details = responses.response.IncompleteDetails.model_fields["reason"].annotation
    known = {
        openai_chat: typing.get_args(typing.get_args(choice)[0]),
        openai_responses: typing.get_args(typing.get_args(details)[0]),
        anthropic: typing.get_args(sdk("anthropic.types.beta").BetaStopReason),
        gemini: [reason.value for reason in sdk("google.genai.types").FinishReason],
    }
    for reader, reasons in known.items():
        assert len(reasons) > 3
        assert set(reasons) <= set(reader.REASONS)


AWAITING = {"mcp_approval_request", "computer_call", "local_shell_call", "shell_call"}
AWAITING |= {"apply_patch_call", "tool_search_call", "video_metadata_call", "video_read_call"}


def test_each_kind_of_item_that_awaits_the_client_pauses_the_reply():
    def ending(*items):
        return read_reply(json.dumps({"status": "completed", "output": items}).encode()).ending

    paused = set()
    for kind, model in kinds_in(responses.ResponseOutputItem).items():
        values = {"id": "i", "call_id": "c", "approval_request_id": "i", "execution": "client"}
        values["name"] = "f"
        item = {"type": kind} | {k: v for k, v in values.items() if k in model.model_fields}
        if ending(item, {"type": "function_call", "name": "g"}) != "complete":
            paused.add(kind)
            assert ending(item) == "paused"
            answer = {"type": "its_output", "call_id": item.get("call_id", "i")}
            assert ending(item, answer) == ending(item | {"execution": "server"}) == "complete"
    assert paused == AWAITING


@pytest.mark.slow
def test_of_the_errors_that_the_sdks_know_only_the_passing_ones_are_retried():
    codes = typing.get_args(responses.ResponseError.model_fields["code"].annotation)
    errors = [{"code": code} for code in codes]
    errors += [{"type": kind} for kind in kinds_in(sdk("anthropic.types").ErrorObject)]
    retried = {
        label
        for error in errors
        for label in error.values()
        if DECISIONS[examine(sse({"error": error})).outcome].action == "retry"
    }
    assert retried == {
        *("server_error", "rate_limit_exceeded", "vector_store_timeout"),
        *("failed_to_download_image", "api_error", "overloaded_error"),
        *("rate_limit_error", "timeout_error"),
    }
