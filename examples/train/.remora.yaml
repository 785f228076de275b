# The defaults of `kubectl ray job submit` in this folder. Each key is a flag.
pool: small
output: results
command: python train.py
