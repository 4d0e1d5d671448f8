"""What the torch systems share. What this module exports is public, and importing it loads no torch."""

from systems.neural.backend import TorchBackend
from systems.neural.options import NeuralOptions
from systems.neural.system import NeuralSystem
from systems.neural.windows import Example, Window

__all__ = ["Example", "NeuralOptions", "NeuralSystem", "TorchBackend", "Window"]
