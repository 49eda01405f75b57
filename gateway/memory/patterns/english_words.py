"""Word lists and fragments that the English rules are built from. `~` is a space."""

from gateway.memory.patterns.days import WEEKDAY


def _any_of(words: str) -> str:
    return rf"(?:{'|'.join(words.split())})\b"


_ADVERB = _any_of("""
    really absolutely totally just also still now currently actually strongly truly generally
    usually always much simply definitely honestly recently finally adamantly strictly do(?!~not)
""")
ADVERBS = rf"(?:{_ADVERB}~)*"
ME = rf"I~{ADVERBS}"
I_AM = rf"(?:I'?m|I~am)~{ADVERBS}"
I_HAVE = rf"(?:I've(?:~got)?|{ME}have(?:~got)?)~{ADVERBS}"
I_DID = rf"(?:I|we)(?:'ve|~have)?~{ADVERBS}"
DO_NOT = rf"(?:don'?t|do~not|no~longer|never)~{ADVERBS}"

# Where the object of a verb stops and the reasons or afterthoughts begin.
_AFTERTHOUGHT = _any_of("""
    now nowadays these~days any~?more again too a~lot so~much very~much at~all though because 'cause
    cause since as due~to but so which and~(?:it|they|find|prefer|much|do|don't|cannot|can't)
    these~past for~(?:\\w+~)?(?:years|months) last~\\w+ yesterday today actually lol
""")
END = rf"(?=~?(?:[,;:!(–—]|\.(?!\w)|\p{{Extended_Pictographic}}|$)|~-|~{_AFTERTHOUGHT})"
PHRASE = rf"[^,;:!(]{{1,120}}?{END}"
CAPITAL = r"(?-i:\p{Lu})"

# "I love that" and "I like your idea" react to the conversation, and mean nothing outside it.
POINTING = _any_of("""
    it its that this these those them they you u ya your yours him her his their how what when where
    why both all~(?:of|the|that|this|your) one ones everything everywhere such here there
    to~(?:think|know|hear|see|say|ask) hearing seeing having (?:watching|helping)~(?:you|them|it)
    the(?!~(?-i:\\p{Lu})|~(?:sound|smell|scent|taste)~of)
""")
THING = rf"(?!{POINTING})(?>{PHRASE})(?<!\b(?:you|it|this|that|them|these|those))"

_NOT_A_NAME = _any_of(f"""
    {WEEKDAY} ok okay fine good great well back here there home done ready sorry sure not so very
    just also still a an the in on at out off up down late early busy sick ill sad happy glad tired
    bored hungry angry lost stuck new old free single married cold hot afraid alone awake broke dead
    right wrong later now soon tomorrow tonight today when if asap crazy maybe anytime what
    vegan gay trans black white asian muslim hindu catholic christian german french dutch greek
    swiss czech thai irish welsh indian korean mexican cuban american african european
    \\w{{3,}}(?:ish|ese|ing|ful|less|ous|ist|able) \\w{{4,}}ed (?!sebast|maximil)\\w{{4,}}ian
""")
ANY_NAME = rf"(?!{_NOT_A_NAME})\p{{L}}[\p{{L}}'-]+(?:~{CAPITAL}[\p{{L}}'-]+){{0,2}}"
NAME = rf"(?=(?-i:\p{{Lu}}[\p{{Ll}}'])){ANY_NAME}"

ONLY_ONE = _any_of(
    "wife husband partner girlfriend boyfriend fianc[eé]e? mother father mum mom dad"
)
RELATIVE = _any_of(f"""
    {ONLY_ONE} (?:brother|sister|son|daughter|kid|cousin|aunt|uncle|niece|nephew|parent|friend)s?
    child children twins baby grand(?:mother|father|ma|pa|son|daughter|parents) boss manager
    roommate flatmate colleague neighbou?r doctor dentist (?:dog|cat|pet|rabbit|horse|turtle)s?
    puppy kitten parrot hamster
""")
OCCUPATION = _any_of("""
    nurse doctor teacher engineer developer programmer designer lawyer accountant student scientist
    researcher professor manager consultant analyst architect chef dentist pharmacist journalist
    electrician plumber carpenter mechanic pilot driver farmer librarian therapist translator vet
    paramedic firefighter surgeon midwife
""")
DIET = _any_of("vegan vegetarian pescatarian")
CONDITION = _any_of("""
    diabetic diabetes asthmatic asthma co?eliac epilepsy adhd autistic dyslexic dyslexia arthritis
    colou?r-?blind deaf left-handed pregnant (?:lactose|gluten)[-\\x20]intolerant migraines
""")
COLOUR = _any_of("""
    red orange yellow green blue purple violet pink brown black white gr[ae]y silver gold turquoise
    teal beige navy maroon
""")
LANGUAGE = _any_of("""
    english spanish german french italian portuguese russian chinese mandarin japanese korean dutch
    polish turkish arabic hindi ukrainian swedish
""")
# Nouns that hold one value at a time.
ATTRIBUTE = _any_of("""
    birthday anniversary address e-?mail salary rent budget size height weight blood~type time~?zone
    pronouns username plate major hometown
""")
NUMBERED = _any_of("code number pin id combination extension")
SOFTWARE = _any_of("""
    linux windows mac\\w* android ios ubuntu debian python rust go typescript react postgres\\w* aws
    azure git\\w+ slack telegram firefox chrome n?vim vs\\w* docker kubernetes
""")
NOTABLE_DEED = _any_of("""
    ran went visited met bought sold started finished joined attended won passed failed signed
    booked launched opened adopted moved flew travell?ed hiked climbed broke lost quit graduated
    volunteered performed celebrated submitted took had~(?:surgery|an~interview|an~accident)
    got~(?:a|an|my|back|accepted|married|engaged|promoted|hired|fired)
""")
MILESTONE = _any_of("""
    got~(?:married|engaged|divorced|promoted|laid~off|fired) graduated retired adopted~an?
    had~a~baby was~diagnosed~with bought~an?~(?:new~)?(?:house|flat|apartment|car)
""")
PAST = _any_of(f"""
    yesterday today this~(?:morning|afternoon) (?:days?|weeks?|months?|years?)~ago on~(?:{WEEKDAY})
    last~(?:night|week|weekend|month|year|{WEEKDAY})
""")
FUTURE = _any_of(f"""
    tomorrow (?:on|this|next)~(?:{WEEKDAY}) next~(?:week|month|year) on~(?:the~)?\\d\\w*
    (?:in|on)~(?:january|february|march|april|may|june|july|august|september|october|november|december)
""")
OCCASION = _any_of("appointment interview exam flight surgery wedding deadline race trip operation")
REPLY_VERB = _any_of("""
    answer(?:ing)? reply(?:ing)? respond(?:ing)? use using writ(?:e|ing) call(?:ing)?~me address~me
    include including mention(?:ing)? suggest(?:ing)? recommend(?:ing)? format cite explain speak
    give~me show~me ask(?:ing)?~me translate apologi[sz](?:e|ing) be~(?:brief|concise|direct|formal)
""")
