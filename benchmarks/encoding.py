"""Encoding speed beside the baseline: float32 BERT-base in transformers, on sorted batches of 16.

The baseline is given every advantage that is not about running the model: it reads the same
cropped contexts, once each however many targets they hold. To print the ratios:

    python -m benchmarks.encoding [--model NAME...] [--no-drop] [--corpus FILE...]
"""

import argparse
import contextlib
import io
import random
import re
import tempfile
import time
import timeit
from collections import defaultdict
from collections.abc import Callable
from importlib import resources

import numpy as np

import fastwsd
from fastwsd import Instance, cli
from fastwsd.encoders import DEFAULT_MODEL
from fastwsd.encoders.choice import make_encoder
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


def load_fastwsd(model: str, device: str, *, drop: bool = True) -> Encode:
    return make_encoder(model, drop=drop, device=device, cache=False, progress=False).encode


class Encoding:
    params = (list(CASES), ["fastwsd", "baseline"])
    param_names = ["case", "encoder"]
    timeout = 600

    def setup(self, case: str, encoder: str) -> None:
        self.instances = make_instances(case)
        is_ours = encoder == "fastwsd"
        self.encode = (
            load_fastwsd("base", "cpu") if is_ours else load_baseline(DEFAULT_MODEL, "cpu")
        )
        self.encode(self.instances[:1])

    def time_encode(self, case: str, encoder: str) -> None:
        self.encode(self.instances)

    def peakmem_encode(self, case: str, encoder: str) -> None:
        self.encode(self.instances)


class Startup:
    def timeraw_import(self) -> str:
        return "import fastwsd"

    def timeraw_first_vector(self) -> str:
        load_fastwsd("base", "auto")([])  # Prepares the model.
        return """
        import fastwsd
        fastwsd.encode([fastwsd.Instance("bank", "She sat on the bank.", 15, 19)], cache=False)
        """

    def timeraw_help(self) -> str:
        return """
        import contextlib, io
        from fastwsd.cli import main
        with contextlib.suppress(SystemExit), contextlib.redirect_stdout(io.StringIO()):
            main(["--help"])
        """


def timed(encode: Encode, instances: list[Instance], repeats: int) -> float:
    return min(timeit.repeat(lambda: encode(instances), number=1, repeat=repeats))


def seconds_to_propagate(files: list[str], options: list[str]) -> float:
    """The whole command in this process, which has the model loaded already."""
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stderr(io.StringIO()):
        start = time.perf_counter()
        try:
            cli.main(["propagate", *files, "-o", f"{folder}/out.csv", "--no-cache", *options])
        except SystemExit as stop:
            if stop.code:
                raise
        return time.perf_counter() - start


def compare(arguments: argparse.Namespace, device: str) -> None:
    baseline, sentence = load_baseline(DEFAULT_MODEL, device), make_instances("one sentence")
    baseline(sentence)
    cases = {case: make_instances(case, arguments.scale) for case in arguments.cases}
    repeats = {case: 20 if len(rows) == 1 else 2 for case, rows in cases.items()}
    slow = {case: timed(baseline, rows, repeats[case]) for case, rows in cases.items()}
    if arguments.corpus:
        corpus = fastwsd.read(*arguments.corpus)
        sample = corpus[:: len(corpus) // arguments.rows + 1]
        slow["propagate"] = timed(baseline, sample, 1) * len(corpus) / len(sample)
    print(f"{'':30}{'rows':>6}{'baseline s':>12}{'fastwsd s':>11}{'ratio':>7}")
    for model in arguments.model:
        encode = load_fastwsd(model, device, drop=not arguments.no_drop)
        encode(sentence)
        ours = {
            case: (len(rows), timed(encode, rows, repeats[case])) for case, rows in cases.items()
        }
        if arguments.corpus:
            options = ["--model", model, "--device", device, *["--no-drop"] * arguments.no_drop]
            ours["propagate"] = len(corpus), seconds_to_propagate(arguments.corpus, options)
        for case, (rows, seconds) in ours.items():
            figures = f"{rows:6}{slow[case]:12.3f}{seconds:11.3f}{slow[case] / seconds:7.2f}"
            print(f"{model[-12:]:13}{case:17}{figures}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--model", nargs="+", default=["base", "fast"])
    parser.add_argument("--no-drop", action="store_true")
    parser.add_argument("--device", nargs="+", default=["cpu"])
    parser.add_argument("--cases", nargs="*", choices=CASES, default=list(CASES))
    parser.add_argument("--scale", type=int, default=1, help="multiplies the number of texts")
    parser.add_argument("--corpus", nargs="+", help="also time `fastwsd propagate` on these files")
    parser.add_argument("--rows", type=int, default=500, help="of them, for the baseline")
    arguments = parser.parse_args()
    for device in arguments.device:
        compare(arguments, device)


if __name__ == "__main__":
    main()
