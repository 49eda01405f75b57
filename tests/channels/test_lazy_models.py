import subprocess
import sys

# In a process of its own, since it matters that aiogram was not imported before.
PROGRAM = """
from pydantic import BaseModel
original = vars(BaseModel)["model_rebuild"]

import channels.telegram.api
from aiogram.types import Update

assert vars(BaseModel)["model_rebuild"] is original
assert not Update.__pydantic_complete__
message = {"message_id": 1, "date": 1, "chat": {"id": 5, "type": "private"}}
update = Update.model_validate({"update_id": 1, "message": message | {"reply_to_message": message}})
assert update.message.reply_to_message.chat.id == 5
"""


def test_aiograms_models_are_built_on_first_use_and_pydantic_is_left_as_it_was():
    result = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
