"""What a model is told when it calls a tool that is not there."""

import re
from collections.abc import Collection

from tabloop.errors import did_you_mean

# Models are trained on other agents' tools. These are the names that share no spelling with ours.
_ELSEWHERE = {
    "fs_read": "read|readfile|viewfile|openfile|view|cat",
    "fs_write": "write|writefile|writetofile|createfile",
    "fs_edit": "edit|editfile|multiedit|replace|replaceinfile|strreplace.*|applypatch|applydiff",
    "fs_delete": "delete|deletefile|removefile|rm",
    "fs_move": "move|movefile|rename|renamefile|mv",
    "fs_list": "ls|listdir|listdirectory|listfiles",
    "fs_get_all": "glob|find|findfiles?|filesearch",
    "fs_search": "grep|rg|search|grepsearch|searchfiles|searchcode|codebasesearch|searchfilecontent",
    "shell": "bash|sh|exec|terminal|(?:run|exec|execute)(?:bash|shell|terminal)?(?:command|cmd)?",
    "run_python": "python|codeinterpreter|executecode",
    "web_fetch": "fetch|fetchurl|openurl",
    "todo_write": "updateplan|writetodos",
    "ask_user": "askuserquestion|askfollowupquestion",
}
_ENDINGS = "finalanswer|answer|finish|done|submit|attemptcompletion"


def no_such_tool(name: str, offered: Collection[str]) -> str:
    return f"There is no tool {name}.{_advice(name, offered)}"


def _advice(name: str, offered: Collection[str]) -> str:
    def bare(name: str) -> str:
        return re.sub(r"[_ -]", "", name.rpartition(".")[2].lower())

    wanted = bare(name)
    if re.fullmatch(_ENDINGS, wanted):
        return " To finish, give your answer without a call."
    meant = [each for each in offered if bare(each) == wanted]
    meant += [ours for ours, theirs in _ELSEWHERE.items() if ours in offered and re.fullmatch(theirs, wanted)]
    meant += [each for each in offered if name and name in each]
    if meant:
        return f" Did you mean {meant[0]}?"
    # A looser likeness would send a model from `preview` to `forge_review`.
    return did_you_mean(name, offered, cutoff=0.8) or f" The tools are: {', '.join(offered) or 'none'}."
