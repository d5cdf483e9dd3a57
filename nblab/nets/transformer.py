"""The transformer block."""

from nblab.blocks.attention import CAUSAL, HEADS, Attention, FeedForward
from nblab.blocks.glue import Add
from nblab.blocks.images import Dropout
from nblab.blocks.nodes import Input, Node
from nblab.blocks.normalization import LayerNorm
from nblab.nets.nested import Composite
from nblab.nets.net import Net
from nblab.options import Option


class TransformerBlock(Composite):
    """Attention, then a feed-forward layer. Each follows a LayerNorm, and adds to its input."""

    heads = Option(4, **HEADS)  # type: ignore[arg-type]
    causal: Option[bool | None] = Option(None, **CAUSAL)  # type: ignore[arg-type]
    dropout = Option(0.0, range=(0, 1), without=[1], help="The share of each addition silenced.")

    def net(self) -> Net:
        net = Net()
        stream: Node = net.add(Input())
        for layer in (Attention(self.heads, self.causal), FeedForward()):
            branch = stream
            for following in (LayerNorm(), layer, *[Dropout(self.dropout)] * (self.dropout > 0)):
                branch = net.connect(branch, net.add(following)).target
            joined = net.add(Add())
            net.connect(stream, joined)
            net.connect(branch, joined)
            stream = joined
        return net
