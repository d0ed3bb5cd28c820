"""XuILVQ in plain NumPy: the reference for the compiled one, and the peer in its benchmark."""

import numpy as np


class PlainIlvq:
    def __init__(self, max_age=400, period=150, floor=5):
        self.max_age, self.period, self.floor = max_age, period, floor
        self.positions, self.labels = None, np.zeros(0, int)
        self.wins, self.edges = [], []  # for each prototype; its edges map a neighbour to an age
        self.rows, self.last_seen = 0, {}

    def learn(self, x, y):
        return sum(self.learn_one(row, label) for row, label in zip(x, y, strict=True))

    def learn_one(self, row, label):
        self.rows += 1
        self.last_seen[label] = self.rows
        novel = len(self.labels) < 3 or (self.labels == label).sum() < self.floor
        if not novel:
            distances = np.linalg.norm(self.positions - row, axis=1)
            nearest = np.argsort(distances, kind="stable")[:2].tolist()
            novel = any(distances[i] > self.threshold(i) for i in nearest)
            if not novel:
                self.adapt(row, label, *nearest)
        if novel:
            self.positions = row[None].copy() if self.positions is None else np.vstack([self.positions, row])
            self.labels, self.wins, self.edges = np.append(self.labels, label), [*self.wins, 0], [*self.edges, {}]
        if self.rows % self.period == 0:
            self.denoise()
        return novel

    def threshold(self, i):
        others = list(self.edges[i])
        if not others:
            return np.inf
        lengths = np.linalg.norm(self.positions[others] - self.positions[i], axis=1)
        own = self.labels[others] == self.labels[i]
        if own.all():
            return lengths.max()
        if not own.any():
            return lengths.min()
        beyond = lengths[~own][lengths[~own] > lengths[own].mean()]
        return beyond.min() if beyond.size else lengths[~own].max()

    def resting(self, i):
        return self.rows - self.last_seen[self.labels[i]] >= self.period

    def move(self, i, row, rate):
        if not self.resting(i):
            self.positions[i] += rate * (row - self.positions[i])

    def adapt(self, row, label, winner, second):
        self.edges[winner].setdefault(second, 0)
        self.wins[winner] += 1
        rate, right = 1 / (self.wins[winner] + 1), self.labels[winner] == label
        self.move(winner, row, rate if right else -rate)
        for other, age in list(self.edges[winner].items()):
            if right and self.labels[other] != label:
                self.move(other, row, -rate / 100)
            if not right and self.labels[other] == label:
                self.move(other, row, rate / 100)
            self.edges[winner][other] = self.edges[other][winner] = age + 1
            if age + 1 > self.max_age:
                del self.edges[winner][other], self.edges[other][winner]

    def denoise(self):
        few, keep = np.mean(self.wins) / 2, np.ones(len(self.labels), bool)
        noise = [i for i, edges in enumerate(self.edges) if not edges or (len(edges) == 1 and self.wins[i] < few)]
        for i in sorted(noise, key=self.wins.__getitem__):
            keep[i] = self.resting(i) or (self.labels[keep] == self.labels[i]).sum() <= self.floor
        number = {old: new for new, old in enumerate(np.flatnonzero(keep).tolist())}
        self.edges = [{number[j]: age for j, age in self.edges[i].items() if j in number} for i in number]
        self.positions, self.labels, self.wins = self.positions[keep], self.labels[keep], [self.wins[i] for i in number]
