"""What tasks hand to students: gates, clients, scripted streams, payloads and a database."""
