"""The column ``cluster``. Its cells name their word, which tells them from a user's own."""

from dataclasses import replace

from fastwsd.data.instance import Instance
from fastwsd.data.labels import CLUSTER, cluster_number, comparable


def cluster_name(word: str, number: int) -> str:
    """Of a cluster that is numbered from 0."""
    return f"{word}#{number + 1}"


def with_cluster(instance: Instance, name: str) -> Instance:
    """Whatever a person put in that column moves to ``input_cluster``."""
    row, column = dict(instance.row), f"input_{CLUSTER}"
    if CLUSTER in row and comparable(row[CLUSTER]) and cluster_number(row) < 0:
        while comparable(row.get(column)):
            column = f"input_{column}"
        row[column] = row[CLUSTER]
    return replace(instance, row=row | {CLUSTER: name})
