"""Named sets of conditions."""

from harness import Suite

_FAULTS = (
    "lost:hits=1",
    "lost:hits=random",
    "stuck:share=0.5:hits=1,0.5",
    "gain:factor=2,4:hits=0.5",
    "spikes:share=0.05:hits=0.5",
    "spikes:share=0.05:hits=random",
)


class Core(Suite):
    """White noise and jitter, or for features noise and conflict. Fitted rules learn on these conditions."""

    name = "core"
    conditions = ("white:snr=20,10,5,0,-5,-10,-20", "jitter:level=2,4,8,12", "white:snr=10,0+jitter:level=2,4,12")
    by_domain = dict.fromkeys(
        ("series", "vectors"),
        (
            "feature-noise:snr=5",
            "feature-noise:snr=0,-10:hits=1,0.5",
            "feature-noise:snr=-10:hits=random",
            "conflict:hits=1,2",
        ),
    )


class Stewart2014Suite(Suite):
    """The conditions of Stewart et al. 2014."""

    name = "stewart2014"
    conditions = ("white", "mpeg4", "jitter", "white:snr=15+jitter")


class Rajavel2010Suite(Suite):
    """The conditions of Rajavel and Sathidevi 2010."""

    name = "rajavel2010"
    conditions = ("white:snr=20,10,5,0,-5,-10",)


class Unseen(Suite):
    """Kinds of corruption that `core` lacks, steady and in bursts. No shipped rule is fitted or tuned on them."""

    name = "unseen"
    held_out = True
    conditions = (
        "babble:snr=10,0",
        "coloured:snr=0",
        "reverb:rt60=0.6",
        "clipping:share=0.7",
        "packet-loss:share=0.3",
        "babble:snr=-5:burst=0.5",
        "occlusion:share=0.5",
        "pixel-noise:sigma=60",
        "freeze:share=0.5",
        "mpeg4:kbps=8",
        "lost:stream=video",
        "offset:ms=80:stream=video",
        "babble:snr=5+blur:sigma=6",
        "coloured:snr=0+lighting:depth=0.2",
        "coloured:snr=-5:burst=0.5+occlusion:share=0.5:burst=0.5",
    )
    by_domain = {
        "vectors": _FAULTS,
        "series": (
            *_FAULTS,
            "stuck:hits=1",
            "stuck:burst=0.5:hits=0.5",
            "drift:size=1:hits=0.5",
            "turned:degrees=90:hits=1",
            "turned:degrees=45:hits=0.5",
            "frame-drop:share=0.9:hits=0.5",
        ),
    }
