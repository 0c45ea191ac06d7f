"""What quantization costs trained models, with lathe and with its peers."""
