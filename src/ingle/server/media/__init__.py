"""The images that requests send or name, and the images and animations that are made."""
