"""An NVIDIA card as a device: a tape becomes a few fused kernels, played as one CUDA graph."""
