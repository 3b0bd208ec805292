"""Forms of English words that no stemmer joins: a question says "buy", its answer "bought"."""

_GROUPS = """
    become became,begin began begun,break broke broken,bring brought,build built,buy bought,
    catch caught,child children,choose chose chosen,come came,draw drew drawn,drive drove driven,
    eat ate eaten,fall fell fallen,feel felt,find found,fly flew flown,forget forgot forgotten,
    freeze froze frozen,get got gotten,give gave given,go going goes went gone,grow grew grown,
    hang hung,hear heard,hide hid hidden,hold held,index indices,keep kept,know knew known,lead led,
    leave left,lose lost,make made,man men,mean meant,meet met,overwrite overwrote overwritten,
    pay paid,person people,rebuild rebuilt,rewrite rewrote rewritten,ride rode ridden,run ran,
    say said,see saw seen,sell sold,send sent,shoot shot,show shown,sing sang sung,sit sat,
    sleep slept,speak spoke spoken,spend spent,stand stood,stick stuck,swim swam,take took taken,
    teach taught,tell told,think thought,throw threw thrown,understand understood,wake woke,
    wear wore worn,win won,woman women,write wrote written"""
_FORMS = {word: tuple(group.split()) for group in _GROUPS.split(",") for word in group.split()}


def forms_of(word: str) -> tuple[str, ...]:
    return _FORMS.get(word) or (word,)
