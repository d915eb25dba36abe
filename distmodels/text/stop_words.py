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

# Kiwi's tags already keep particles, endings, pronouns and adverbs from topic models. These are the light verbs and
# empty nouns that remain, then the closed classes again, for text that was tokenised some other way.
_KOREAN = """
    하다 되다 있다 없다 이다 아니다 않다 같다 그렇다 이렇다 저렇다 어떻다 그러다 이러다 대하다 위하다 통하다
    의하다 관하다 인하다 따르다 때 때문 경우 정도 동안 이후 이전
    나 너 저 우리 저희 그 그녀 이 이것 그것 저것 여기 거기 것 수 등 및 또 또는 또한 그리고 그러나 하지만 그래서
"""

STOP_WORDS: dict[str, tuple[str, ...]] = {"en": tuple(_ENGLISH.split()), "ko": tuple(_KOREAN.split()), "none": ()}
