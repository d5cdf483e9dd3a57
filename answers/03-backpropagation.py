"""Through a neuron, multiply by its slope; along a wire, by its weight. Then step downhill."""

a2, a3 = 0.3799, 0.3613
delta3 = (a3 - 1) * a3 * (1 - a3)
da2 = -1.5 * delta3
delta2 = da2 * (1 - a2**2)
dw12 = delta2 * 0.5
practice.check(delta3=delta3, da2=da2, delta2=delta2, dw12=dw12, new_w12=0.8 - 2 * dw12)
exercise.check(practice)
