"""Train, on complete images, the classifier that says whether a filled image is recognised."""

import numpy as np

from gapless.project import folders
from gapless.project.classify import judge
from gapless.project.params import Params
from stages import run


def main(params: Params, dataset: str) -> None:
    prepared = folders.prepared(dataset)
    images, labels = prepared.read(0, "train"), prepared.read_labels(0, "train")
    classifier = judge(dataset, images, params)
    if prepared.about["classes"]:
        classifier.fit(images.reshape(len(images), -1)[labels >= 0], labels[labels >= 0])
    np.savez(folders.made(folders.result_file(dataset, "judge")), allow_pickle=False, **classifier.state)


if __name__ == "__main__":
    run(main)
