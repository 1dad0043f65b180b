import json
import subprocess
import sys

from tests.support import ROOT

SCRIPT = """
import json, sys
from workbench import private
opened = []
sys.addaudithook(lambda event, given: event == "open" and opened.append(str(given[0])))
private.import_gradio()
from workbench.server import build_app
build_app("127.0.0.1", 80, print)
print(json.dumps([list(sys.modules), opened]))
"""


def test_the_server_is_built_without_what_its_first_page_does_not_need():
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT], cwd=ROOT, stdout=subprocess.PIPE, check=True
    )
    modules, opened = json.loads(done.stdout)
    later = "gensim openai ot peft plotly spacy streamlit transformers".split()
    assert "gradio" in modules and [name for name in later if name in modules] == []
    assert [path for path in opened if path.endswith(".pyi")] == []
