"""How servers say that a prompt is too long, and how they name their window."""

import re

_TOO_LONG = re.compile(
    "|".join(
        (
            # Codes: OpenAI, llama.cpp, LiteLLM, Z.ai, Anthropic
            r"context.?(?:length|window|size).?(?:was |has been )?exceeded|exceed_context_size",
            r"\bcontext[_ ]overflow",  # Gateways
            r"\brequest_too_large\b",
            # OpenAI, vLLM, SGLang, OpenRouter, DeepSeek, Mistral, xAI, Bedrock
            r"maximum (?:context|prompt|model|(?:allowed )?input) (?:length|limit|window)",
            # llama.cpp, Ollama, LM Studio, Together, Anthropic, Fireworks
            r"(?:exceed(?:s|ed|ing)?|(?:longer|greater|larger) than|(?:long|large) for)"
            r" (?:[\w']+ ){0,4}context\b(?! deadline)",
            r"context (?:length|size) (?:is|of) only|configured context size is|context window exceeds",
            r"reached context length",  # LM Studio
            r"(?:prompt|input|conversation|messages?) (?:(?:is|are) )?too long",  # Anthropic, Bedrock, Ollama
            r"(?:prompt|input) (?:length |tokens? |token count )?[^.\"]{0,30}exceeds? (?:the )?"
            r"(?:max|limit|configured limit)",  # Gemini, Copilot, OpenAI, Z.ai, SGLang, NVIDIA
            r"maximum number of tokens allowed|more than max tokens allowed",  # Gemini, gateways
            r"exceed max message tokens",  # Volcengine
            r"max_tokens must be at least 1, got -\d",  # vLLM, which subtracts the prompt from the window
            r"reduce the length of the (?:messages|input|prompt)",  # Groq, Cerebras
            r"current length is \d+ while limit is",  # Cerebras
            r"exceeded model token limit",  # Moonshot
            r"range of input length should be",  # Alibaba
            r"`inputs` (?:tokens \+ `max_new_tokens` must be|must have less than)",  # TGI
            r"too many (?:input |total text )?(?:tokens|bytes)|token limit exceeded",  # Cohere, Bedrock
            r"request (?:entity |body )?too large|decoded body exceeds",  # Gateways
        )
    ),
    re.IGNORECASE,
)

# What comes just before the figure. The first that matches counts.
_BEFORE_THE_WINDOW = (
    r'n_ctx\\*"?: ?',
    r"(?:context|prompt|model|input) (?:length|size|window|limit)(?: is| of)(?: only)? ",
    r"(?:max(?:imum)?|available|model's) (?:allowed )?(?:context )?(?:length|size|window)(?: \(|: )",
    r"tokens > |context limit: \d+ \+ \d+ > ",
    r"tokens allowed \(?|exceeds max_(?:seq|model)_len ",
    r"too large for model with ",
    r"(?:exceeds? the (?:configured )?limit of|while limit is|model token limit:|for this model is) ",
    r"input length should be \[1, ?",
    r"`max_new_tokens` must be <= |`inputs` must have less than ",
)


def is_overflow(said: str) -> bool:
    return bool(_TOO_LONG.search(said))


def window_in(said: str) -> int | None:
    """The window that an overflow error names, in tokens."""
    for before in _BEFORE_THE_WINDOW:
        if found := re.search(rf"(?:{before})(\d{{1,3}}(?:,\d{{3}}){{1,2}}|\d{{3,8}})\b(?! bytes)", said):
            return int(found[1].replace(",", "")) or None
    return None
