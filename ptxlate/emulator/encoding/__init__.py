"""How instructions are laid out in bits. Nothing here knows what they do."""
