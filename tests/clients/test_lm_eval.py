"""A log-likelihood task of lm-evaluation-harness, on the real model."""

import json

import pytest

from tests.support.backends.models import smol_folder
from tests.support.server.process import COMPLETIONS

pytestmark = pytest.mark.clients

QUESTIONS = [
    {"start": "The capital of France is", "ends": ["Paris", "cheese", "Tokyo"], "right": 0},
    {"start": "One, two, three,", "ends": ["river", "four", "nine"], "right": 1},
    {
        "start": "At night we can see the moon and the",
        "ends": ["forks", "tax", "stars"],
        "right": 2,
    },
]
TASK = {
    "task": "endings",
    "dataset_path": "json",
    "dataset_kwargs": {"data_files": {"test": "questions.jsonl"}},
    "test_split": "test",
    "output_type": "multiple_choice",
    "doc_to_text": "start",
    "doc_to_choice": "ends",
    "doc_to_target": "right",
    "metric_list": [{"metric": "acc"}],
}


def test_a_multiple_choice_task(machine, smol_server):
    (machine.project / "questions.jsonl").write_text("\n".join(map(json.dumps, QUESTIONS)))
    (machine.project / "endings.yaml").write_text(json.dumps(TASK))
    url = f"{smol_server.url}/v1/completions"
    model = f"model=default_model,base_url={url},tokenizer={smol_folder()}"
    machine.run(
        *("lm_eval", "--model", "local-completions", "--model_args", model, "--batch_size", 3),
        *("--tasks", "endings.yaml", "--output_path", "out", "--log_samples"),
    )
    [results] = machine.project.glob("out/*/results_*.json")
    assert json.loads(results.read_text())["results"]["endings"]["acc,none"] == 1

    # Its score of the first ending is the logprob with which the model would write that word.
    [samples] = machine.project.glob("out/*/samples_*.jsonl")
    score = float(json.loads(samples.read_text().splitlines()[0])["filtered_resps"][0][0])
    reply = smol_server.reply(COMPLETIONS, prompt=QUESTIONS[0]["start"], max_tokens=1, logprobs=5)
    [likeliest] = reply["choices"][0]["logprobs"]["top_logprobs"]
    assert score == pytest.approx(likeliest[" Paris"], abs=0.1)
