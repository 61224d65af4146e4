"""Train the VAE of the first paper's Figure 1, and follow its latent dynamics."""

import numpy as np

from gapless.base.errors import InputError
from gapless.methods.dynamics.latent import latent_dynamics
from gapless.project import folders
from gapless.project.params import Params
from stages import run


def main(params: Params, dataset: str) -> None:
    prepared, settings = folders.prepared(dataset), params.figure1
    images, labels = prepared.read(0, "train"), prepared.read_labels(0, "train")
    chosen = np.isin(labels, settings.classes)
    if not np.isin(settings.classes, labels).all():
        raise InputError(
            f"figure1.classes is {settings.classes}; allowed for {dataset}: {np.unique(labels[labels >= 0]).tolist()}"
        )
    result = latent_dynamics(images[chosen], labels[chosen], settings.width, settings.epochs, params.run())
    folders.write_arrays(folders.result_file(dataset, "latent"), result)


if __name__ == "__main__":
    run(main)
