"""`sif check`: every model path on this device, against the plain paths in fp32 on the CPU."""
