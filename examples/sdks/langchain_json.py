"""LangChain's JSON parser closes a cut document's braces. So check the message, and then parse."""

from langchain_core.messages import AIMessage
from langchain_core.output_parsers import JsonOutputParser
from langchain_openai import ChatOpenAI
from pydantic import SecretStr


def finished(message: AIMessage) -> AIMessage:
    reason = message.response_metadata.get("finish_reason")
    if reason != "stop":
        raise RuntimeError(f"unfinished reply: {reason}")
    return message


def langchain_json(base_url: str) -> object:
    model = ChatOpenAI(base_url=base_url, api_key=SecretStr("unused"), model="any", streaming=True)
    return (model | finished | JsonOutputParser()).invoke("Make a plan, as JSON.")
