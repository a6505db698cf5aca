"""Estimators in plain NumPy, on one table with every row of every risk set."""

from dataclasses import dataclass

import numpy as np

import remflow


@dataclass
class Stack:
    x: np.ndarray
    y: np.ndarray
    step: np.ndarray
    # None in ordinal time.
    exposure: np.ndarray | None
    groups: dict

    @classmethod
    def of(cls, stats):
        table = remflow.stack_stats(stats, add_actors=True).remstats_stack
        exposure = None if stats.history.ordinal else np.exp(table.log_interevent.to_numpy())
        groups = {name: table[name].to_numpy() - 1 for name in ("actor1", "actor2", "dyad")}
        step = table.time_index.to_numpy() - table.time_index.min()
        return cls(table[stats.names].to_numpy(), table.obs.to_numpy(), step, exposure, groups)

    def where(self, kept):
        exposure = None if self.exposure is None else self.exposure[kept]
        return Stack(self.x[kept], self.y[kept], self.step[kept], exposure, {})

    def derivatives(self, design, coefficients):
        """Value, score and information, by Breslow's rule in ordinal time."""
        eta = design @ coefficients
        if self.exposure is not None:
            mu = self.exposure * np.exp(eta)
            return self.y @ eta - mu.sum(), design.T @ (self.y - mu), (design.T * mu) @ design
        totals, events = (np.bincount(self.step, it)[self.step] for it in (np.exp(eta), self.y))
        share = np.exp(eta) / totals
        means = np.column_stack([np.bincount(self.step, share * it) for it in design.T])
        centred = design - means[self.step]
        return self.y @ np.log(share), centred.T @ self.y, (centred.T * share * events) @ centred

    def deviance(self, beta):
        value = self.derivatives(self.x, beta)[0]
        if self.exposure is None:
            return -2 * value
        y, exposure = self.y[self.y > 0], self.exposure[self.y > 0]
        return 2 * (y @ np.log(y / exposure) - y.sum() - value)


def elastic_net(stack, weight, alpha, penalised, beta):
    """By proximal Newton steps from `beta`."""
    deviations, beta = stack.x.std(axis=0), beta.copy()
    factor = len(stack.y) * weight * penalised * np.count_nonzero(deviations) / penalised.sum()
    absolute, squared = factor * alpha * deviations, factor * (1 - alpha) * deviations**2
    for _ in range(12):
        _, slope, information = stack.derivatives(stack.x, beta)
        for k in list(range(len(beta))) * 200:
            pull = slope[k] + information[k, k] * beta[k]
            new = np.sign(pull) * max(abs(pull) - absolute[k], 0) / (information[k, k] + squared[k])
            slope -= information[k] * (new - beta[k])
            beta[k] = new
    return beta


def laplace(stack, beta, terms):
    """The approximation and the modes. A term is a group, its columns and a root of Sigma."""
    blocks, roots = [], []
    for group, columns, root in terms:
        values = np.column_stack([np.ones(len(stack.y)), stack.x])[:, columns] @ root
        for level in np.unique(stack.groups[group]):
            blocks.append(values * (stack.groups[group] == level)[:, None])
            roots.append(root)
    design, count = np.column_stack([stack.x, *blocks]), len(beta)
    u = np.zeros(design.shape[1] - count)
    for _ in range(25):
        value, score, information = stack.derivatives(design, np.r_[beta, u])
        matrix = information[count:, count:] + np.eye(len(u))
        step = np.linalg.solve(matrix, score[count:] - u)
        if np.abs(step).max() < 1e-12:
            break
        u += step / max(1, np.abs(step).max())
    parts = np.split(u, np.cumsum([len(root) for root in roots[:-1]]))
    modes = np.concatenate([root @ part for root, part in zip(roots, parts, strict=True)])
    return value - u @ u / 2 - np.linalg.slogdet(matrix)[1] / 2, modes


def bernoulli_classes(stack, coefficients, intercepts, posterior):
    """Dyads by classes: the log-likelihood, with each step's best intercept under `posterior`.

    Also each class's weighted score in its intercept and coefficients.
    """
    eta, weights = stack.x @ coefficients + intercepts, posterior[stack.groups["dyad"]]
    events, y = np.bincount(stack.step, stack.y), stack.y[:, None]
    low, high = np.full(len(events), -60.0), np.full(len(events), 20.0)
    for _ in range(60):
        middle = (low + high) / 2
        whole = eta + middle[stack.step, None]
        mean = 1 / (1 + np.exp(-whole))
        is_above = np.bincount(stack.step, (weights * mean).sum(axis=1)) > events
        low, high = np.where(is_above, low, middle), np.where(is_above, middle, high)
    logs = [np.bincount(stack.groups["dyad"], it) for it in (y * whole - np.logaddexp(0, whole)).T]
    return np.column_stack(logs), np.column_stack([y**0, stack.x]).T @ (weights * (y - mean))
