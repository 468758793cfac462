"""The thin layer that differs between devices: raw addresses and handles in, vendor calls out."""
