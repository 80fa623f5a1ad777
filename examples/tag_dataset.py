"""Adds WordNet senses to a Hugging Face dataset, in two processes. Needs `pip install datasets`."""

from datasets import Dataset, Features, List, Value

from fastwsd import Tagger

TEXTS = [
    "She sat on the bank of the river.",
    "The bank refused my loan.",
    "A mouse ran across the kitchen floor.",
    "Oh!",
]
# Stated, since `datasets` cannot guess the types from a batch in which no word has a sense.
WORDS = List({"start": Value("int64"), "end": Value("int64"), "synset": Value("string")})


def add_senses(texts: list[str], tagger: Tagger) -> dict[str, list]:
    return {
        "words": [
            [{"start": word.start, "end": word.end, "synset": word.synset} for word in words]
            for words in tagger.pipe(texts)
        ]
    }


def tag_dataset(dataset: Dataset, tagger: Tagger, num_proc: int | None = None) -> Dataset:
    return dataset.map(
        add_senses,
        input_columns="text",
        batched=True,
        fn_kwargs={"tagger": tagger},
        features=Features(dataset.features | {"words": WORDS}),
        num_proc=num_proc,
    )


if __name__ == "__main__":
    tagger = Tagger.load("fast", n_jobs=1)  # one thread in each process
    for row in tag_dataset(Dataset.from_dict({"text": TEXTS}), tagger, num_proc=2):
        print(row["text"], [word["synset"] for word in row["words"]])
