"""Encoding speed beside the baseline: float32 transformers on length-sorted batches of 16.

The baseline is given every advantage that is not about running the model: it reads the same
cropped contexts, once each however many targets they hold. To print the ratios:

    python -m benchmarks.encoding [--model NAME] [--device cuda cpu] [--corpus FILE]
"""

import argparse
import random
import re
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from importlib import resources
from pathlib import Path

import numpy as np

import fastwsd
from fastwsd import Instance
from fastwsd.encoders import DEFAULT_MODEL, TransformerEncoder
from fastwsd.encoders.transformer.passages import TargetSpan, crop

# Texts, the least and most words in each, and targets in each.
CASES = {
    "one sentence": (1, 20, 20, 1),
    "short sentences": (160, 6, 24, 1),
    "long passages": (64, 150, 400, 1),
    "many targets": (80, 20, 40, 12),
}

Encode = Callable[[list[Instance]], np.ndarray]


def make_instances(case: str, scale: int = 1) -> list[Instance]:
    """Random English words: only their number and length matter to speed."""
    count, least, most, targets = CASES[case]
    samples = (
        resources.files("fastwsd.encoders.transformer")
        .joinpath("calibration.txt")
        .read_text("utf-8")
    )
    words = " ".join(samples.splitlines()[:26]).split()  # The English ones.
    rng = random.Random(0)
    instances = []
    for _ in range(count * scale if count > 1 else 1):
        text = " ".join(rng.choices(words, k=rng.randint(least, most)))
        for word in rng.sample(list(re.finditer(r"\S+", text)), targets):
            instances.append(Instance(word[0], text, *word.span()))
    return instances


def load_baseline(model: str, device: str) -> Encode:
    import torch
    from transformers import AutoModel, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(model)
    network = AutoModel.from_pretrained(model, dtype=torch.float32).to(device)
    layers = slice(-3, -1) if network.config.num_hidden_layers > 6 else slice(-4, None)

    @torch.inference_mode()
    def encode(instances: list[Instance]) -> np.ndarray:
        texts = defaultdict(list)
        for row, instance in enumerate(instances):
            texts[instance.text].append(TargetSpan(row, instance.start, instance.end))
        contexts = crop(texts, window=20)
        lengths = dict(zip(contexts, map(len, tokenizer(list(contexts)).input_ids), strict=True))
        ordered = sorted(lengths, key=lengths.get)
        vectors = torch.empty(len(instances), network.config.hidden_size)
        for first in range(0, len(ordered), 16):
            batch = ordered[first : first + 16]
            inputs = tokenizer(
                batch, padding=True, return_offsets_mapping=True, return_tensors="pt"
            )
            offsets = inputs.pop("offset_mapping")
            states = network(**inputs.to(device), output_hidden_states=True).hidden_states
            states = torch.stack(states[layers], dim=2).cpu()
            for text, spans, pieces in zip(batch, offsets, states, strict=True):
                for row, start, end in contexts[text]:
                    pooled = pieces[(spans[:, 0] < end) & (spans[:, 1] > start)].mean(0)
                    vectors[row] = torch.nn.functional.normalize(pooled).mean(0)
        return vectors.numpy()

    return encode


def load_fastwsd(model: str, device: str) -> Encode:
    encoder = TransformerEncoder(model, device=device, cache=False, progress=False)
    encoder.runtime()
    return encoder.encode


class Encoding:
    params = (list(CASES), ["fastwsd", "baseline"])
    param_names = ["case", "encoder"]
    timeout = 600

    def setup(self, case: str, encoder: str) -> None:
        self.instances = make_instances(case)
        self.encode = (load_fastwsd if encoder == "fastwsd" else load_baseline)(
            DEFAULT_MODEL, "cpu"
        )

    def time_encode(self, case: str, encoder: str) -> None:
        self.encode(self.instances)

    def peakmem_encode(self, case: str, encoder: str) -> None:
        self.encode(self.instances)


class Startup:
    def timeraw_import(self) -> str:
        return "import fastwsd"

    def timeraw_help(self) -> str:
        return """
        import contextlib, io
        from fastwsd.cli import main
        with contextlib.suppress(SystemExit), contextlib.redirect_stdout(io.StringIO()):
            main(["--help"])
        """


def timed(encode: Encode, instances: list[Instance], repeats: int) -> tuple[float, np.ndarray]:
    best = np.inf
    for _ in range(repeats):
        start = time.perf_counter()
        vectors = encode(instances)
        best = min(best, time.perf_counter() - start)
    return best, vectors


def seconds_to_propagate(instances: list[Instance], model: str, device: str) -> float:
    """The whole command in a new process, from start-up to the written answers."""
    with tempfile.TemporaryDirectory() as folder:
        table, answers = Path(folder, "in.jsonl"), Path(folder, "out.jsonl")
        fastwsd.write([i.relabel("") if n % 3 == 0 else i for n, i in enumerate(instances)], table)
        command = [sys.executable, "-m", "fastwsd", "propagate", table, "-o", answers]
        start = time.perf_counter()
        options = ["--model", model, "--device", device, "--no-cache"]
        subprocess.run([*command, *options], check=True, stderr=subprocess.DEVNULL)
        return time.perf_counter() - start


def compare(cases: dict[str, list[Instance]], model: str, device: str) -> None:
    from fastwsd.encoders.transformer.preparation import agreement

    encoders = [load(model, device) for load in (load_baseline, load_fastwsd)]
    for encode in encoders:
        encode(make_instances("one sentence"))
    runtime = TransformerEncoder(model, device=device).runtime()
    print(f"{model} in {runtime.precision} on {runtime.device}, {runtime.threads} threads")
    print(f"{'':18}{'rows':>6}{'baseline s':>12}{'fastwsd s':>11}{'ratio':>7}  cosine, worst 1%")
    for case, instances in cases.items():
        repeats = 1 if case == "corpus" else 20 if len(instances) == 1 else 2
        (slow, reference), (fast, vectors) = (timed(e, instances, repeats) for e in encoders)
        mean, worst = agreement(vectors, reference)
        row = f"{len(instances):6}{slow:12.3f}"
        print(f"{case:18}{row}{fast:11.3f}{slow / fast:7.2f}  {mean:.4f}, {worst:.4f}", flush=True)
        if case == "corpus":
            whole = seconds_to_propagate(instances, model, device)
            print(f"{'fastwsd propagate':18}{row}{whole:11.3f}{slow / whole:7.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--device", nargs="+", default=["cpu"])
    parser.add_argument("--cases", nargs="*", choices=CASES, default=list(CASES))
    parser.add_argument("--scale", type=int, default=1, help="multiplies the number of texts")
    parser.add_argument("--corpus", help="also time this labelled file, and `fastwsd propagate`")
    parser.add_argument("--rows", type=int, default=1000, help="how many of its rows")
    args = parser.parse_args()

    cases = {case: make_instances(case, args.scale) for case in args.cases}
    if args.corpus:
        cases["corpus"] = fastwsd.read(args.corpus)[: args.rows]
    for device in args.device:
        compare(cases, args.model, device)


if __name__ == "__main__":
    main()
