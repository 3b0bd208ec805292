"""The words by which a user takes something back, as patterns for lower-case text."""

_WORDS = r"never ?mind|after all|no longer|second thoughts?|vergiss|stattdessen|finalement|plutôt"
_UNSPACED = "やっぱり|やはり|撤回|代わりに|算了|改为|改成"  # scripts without word boundaries

# Search shows a match as a likely reversal, so weak hints are left out.
RETRACTION = (
    rf"\b(?:{_WORDS}|scrap(?:ped|ping)?|scratch th\w+|instead(?! of \w+ing)"
    r"|chang\w+ (?:of (?:plans?|heart|mind)|\w+ minds?)|take (?:that|it) back"
    r"|anstatt|statt|doch (?:lieber|nicht|wieder)|nicht mehr|wechsel\w*"
    r"|olv[ií]d\w+|en (?:vez|lugar) de|pensándolo|cambi\w+|ya no|volvamos"
    r"|oublie\w*|au lieu d\w|laisse tomber|annul\w+|revenons"
    r"|esque[cç]\w+|em vez de|pensando bem|dimentica|invece|lascia (?:stare|perdere)|vergeet"
    r"|забудь\w*|вместо|передумал\w*|отмен\w+|верн[её]мся)\b"
    rf"|{_UNSPACED}|改用|改為|换成|換成|换回|改回|取消|やめ|変更|戻し|취소|대신|말고|바꾸|바꿔"
)
# The handoff only keeps a match in the note, so weak hints and lifted bans count too.
REVISION = (
    rf"\b(?:{_WORDS}|actually|instead|scrap|scratch that|forget|ignore|disregard"
    r"|any ?more|changed? (?:of|my)|correction|take .{1,9} back|lift"
    r"|(?:can|may) now|(?:fine|ok|okay|allowed) now|go ahead|from (?:now|here) on"
    r"|hold off|skip|stop \w+ing|feel free|fair game|no need|(?:don['’]t|do not) (?:need|bother)"
    rf"|doch|ab (?:jetzt|sofort)|oublie|olvida|en vez|забудь|вместо)\b|{_UNSPACED}|취소|대신"
)
