"""What instructions do, by mnemonic, for all families alike."""
