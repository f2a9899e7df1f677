"""C and C++ to the tree, through libclang."""
