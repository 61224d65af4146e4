# What `make full` changes in params.yaml.
scale: full
dae.epochs: 5
wae.epochs: 5
wae.sigma: 0.6
ce.width: 24
ce.epochs: 3
unet.width: 32
unet.depth: 2
unet.denoise: 0.12
unet.epochs: 14
unet.batch: 128
unet.rate: 0.008
incomplete.images.effort: 0.1
classifier.epochs: 15
draws.images: 1000
draws.each: 16
figure1.epochs: 4
