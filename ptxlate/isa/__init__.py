"""What each PTX instruction is: its forms, its operands' types and its traits. The rules fill this in."""
