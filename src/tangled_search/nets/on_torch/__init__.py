"""Networks that run on Torch. Only `architectures` can be imported without it."""
