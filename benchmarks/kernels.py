"""asv benchmarks of the kernels: time and peak memory. `benchmarks.compare` adds the peers."""

import fastwsd

from . import workloads

METRICS = ["cosine", "euclidean", "manhattan", "chebyshev"]
METHODS = ["LP", "LGC", "GRF", "OMNI"]


class _Workload:
    timeout = 600

    def work(self, *parameters: object) -> object:
        raise NotImplementedError

    def time_call(self, *parameters: object) -> None:
        self.work(*parameters)

    def peakmem_call(self, *parameters: object) -> None:
        self.work(*parameters)


class Graph(_Workload):
    params = [METRICS, [200, 4000, 30_000]]
    param_names = ["metric", "rows"]

    def setup(self, metric: str, rows: int) -> None:
        self.X = workloads.vectors(workloads.default_source(), rows)

    def work(self, metric: str, rows: int) -> object:
        return fastwsd.knn_graph(self.X, 10, metric=metric)


class Groups(_Workload):
    params = [METRICS]
    param_names = ["metric"]

    def setup(self, metric: str) -> None:
        self.X, self.groups = workloads.grouped_vectors(workloads.default_source())

    def work(self, metric: str) -> object:
        return fastwsd.kneighbors(self.X, 10, metric=metric, groups=self.groups)


class Queries(_Workload):
    params = [METRICS]
    param_names = ["metric"]

    def setup(self, metric: str) -> None:
        self.X = workloads.vectors(workloads.default_source(), 101_000)

    def work(self, metric: str) -> object:
        return fastwsd.kneighbors(self.X[1000:], 10, metric=metric, queries=self.X[:1000])


class Pairwise(_Workload):
    params = [METRICS, ["float32", "float64"]]
    param_names = ["metric", "dtype"]

    def setup(self, metric: str, dtype: str) -> None:
        self.X = workloads.vectors(workloads.default_source(), 2000, dtype=dtype)

    def work(self, metric: str, dtype: str) -> object:
        return fastwsd.pairwise_distances(self.X, metric=metric)


class Propagation(_Workload):
    params = [METHODS, ["200,000 nodes", "300 graphs"]]
    param_names = ["method", "problem"]

    def setup_cache(self) -> dict[str, tuple]:
        return {
            "200,000 nodes": workloads.labelled_graph(200_000),
            "300 graphs": workloads.small_graphs()[1:],
        }

    def setup(self, problems: dict[str, tuple], method: str, problem: str) -> None:
        self.model = getattr(fastwsd, method)(affinity="precomputed")

    def work(self, problems: dict[str, tuple], method: str, problem: str) -> object:
        return self.model.fit(*problems[problem])
