"""What every layer shares: specs, seeds, kernels, workers, files, progress and errors."""
