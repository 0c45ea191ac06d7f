"""What quantization costs trained models, with lathe and with its peers, all run on LiteRT."""
