"""The built-in systems, in a package for each paradigm. Each imports torch only when it trains or predicts."""

from benchmark.moved import keep_importable

# Plugins subclass the built-in systems under these names, and a kept model runs its plugin's file again.
keep_importable(
    {
        "systems.countqa": "systems.qa.countqa",
        "systems.distilled": "systems.taggers.distilled",
        "systems.gazetteer": "systems.classical.gazetteer",
        "systems.genqa": "systems.generative.genqa",
        "systems.hmm": "systems.classical.hmm",
        "systems.linear": "systems.classical.linear",
        "systems.msqa": "systems.qa.msqa",
        "systems.msqa_plus": "systems.qa.msqa_plus",
        "systems.neural.band": "systems.qa.decoding",
        "systems.neural.chat": "systems.generative.chat",
        "systems.neural.counting": "systems.qa.counting",
        "systems.neural.squad": "systems.qa.squad",
        "systems.pretrained": "systems.taggers.pretrained",
        "systems.sequence": "systems.classical.sequence",
        "systems.ssqa": "systems.qa.ssqa",
        "systems.swapping": "systems.qa.swapping",
        "systems.tagger": "systems.taggers.tagger",
        "systems.tagqa": "systems.qa.tagqa",
    }
)
