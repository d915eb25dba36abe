"""Words that topic models leave out by default: each language's closed word classes."""

_ENGLISH = """
    a an the this that these those some any each every either neither no all both few many much more most less least
    other others another such same own several
    i me my mine myself we us our ours ourselves you your yours yourself yourselves he him his himself she her hers
    herself it its itself they them their theirs themselves one ones
    anyone anybody anything someone somebody something everyone everybody everything nobody nothing none
    who whom whose which what whatever whichever whoever when whenever where wherever why how
    am is are was were be been being have has had having do does did doing done
    can cannot could may might must shall should will would ought
    about above across after against along among around as at before behind below beside besides between beyond by
    despite down during except for from in inside into near of off on onto out over per since through throughout to
    toward towards under until up upon via with within without
    and but or nor so yet if then else than because although though while whereas whether unless
    not also again almost already always ever never often only just even still too very quite rather here there now
    once however therefore thus hence instead perhaps
    s t d m ll re ve don doesn didn isn aren wasn weren hasn haven hadn couldn shouldn wouldn
"""

STOP_WORDS: dict[str, tuple[str, ...]] = {"en": tuple(_ENGLISH.split()), "none": ()}
