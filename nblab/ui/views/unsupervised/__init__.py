"""Views of nets that learn without a target: maps, belief nets and autoencoders."""
