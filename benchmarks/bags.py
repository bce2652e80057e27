"""Synthetic biopsies put together from the shared PANDA tiles, and the learners that ours is compared with."""

import time

import numpy as np

SCORES = ["benign", "3+3", "3+4", "4+3", "4+4"]
GROUPS = 6  # of patients: as many as have pattern 4


def draw_bags(manifest, count, seed):
    """(group, score, tiles' rows) for each bag. Its tiles are of one group's patients, and 10% to 40% are cancer."""
    random, tiles = np.random.default_rng(seed), manifest[manifest["label"] != "G5"]
    patients = tiles.groupby("patient")["label"].agg(lambda labels: max(labels, key=["benign", "G3", "G4"].index))
    patients = patients.sample(frac=1, random_state=seed).sort_values(kind="stable")
    group_of = tiles["patient"].map({name: at % GROUPS for at, name in enumerate(patients.index)})
    pools = tiles.groupby([group_of, "label"]).groups
    for number in range(count):
        group, score = number % GROUPS, int(random.choice(5, p=[0.36, 0.16, 0.16, 0.16, 0.16]))
        size = int(random.integers(40, 120))
        cancer = round(size * random.uniform(0.1, 0.4)) * (score > 0)
        fourth = round(cancer * [0, 0, random.uniform(0.15, 0.4), random.uniform(0.6, 0.85), 1][score])
        donors = random.choice(tiles.loc[pools[group, "benign"], "patient"].unique(), 4, replace=False)
        benign = tiles.index[tiles["patient"].isin(donors) & (tiles["label"] == "benign")]
        parts = [(benign, size - cancer), (pools[group, "G3"], cancer - fourth), (pools[group, "G4"], fourth)]
        rows = np.concatenate([random.choice(pool, n, replace=n > len(pool)) for pool, n in parts])
        yield group, score, np.roll(rows, -random.integers(size - cancer))


def corners(count):
    """A core four tiles wide."""
    return np.column_stack(np.divmod(np.arange(count), 4)) * 256


def mean_pooling(train, scores, test):
    from sklearn.linear_model import LogisticRegressionCV
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    means, held = ([bag.mean(axis=0) for bag in bags] for bags in (train, test))
    model = LogisticRegressionCV(Cs=[0.01, 0.1, 1], cv=3, max_iter=300, tol=1e-3)
    start, model = time.process_time(), make_pipeline(StandardScaler(), model)
    return model.fit(means, scores).predict_proba(held), time.process_time() - start


def gated_attention(train, scores, test, epochs=20):
    """torchmil's gated attention pooling under a linear head, one bag a step, on standardised tiles."""
    import torch
    from torchmil.nn import AttentionPool

    torch.manual_seed(0)
    torch.set_num_threads(1)
    tiles = np.concatenate(train)
    mean, spread = tiles.mean(axis=0), tiles.std(axis=0) + 1e-3
    train, test = ([torch.from_numpy((bag - mean) / spread)[None] for bag in bags] for bags in (train, test))
    width, truth = tiles.shape[1], torch.tensor(scores)[:, None]
    model = torch.nn.Sequential(AttentionPool(width, 128, gated=True), torch.nn.Linear(width, len(SCORES)))
    optimiser = torch.optim.Adam(model.parameters(), lr=5e-4, weight_decay=1e-4)
    start = time.process_time()
    for _ in range(epochs):
        for at in torch.randperm(len(train)):
            optimiser.zero_grad()
            torch.nn.functional.cross_entropy(model(train[at]), truth[at]).backward()
            optimiser.step()
    seconds = time.process_time() - start
    with torch.inference_mode():
        return torch.cat([model(bag).softmax(dim=1) for bag in test]).numpy(), seconds
