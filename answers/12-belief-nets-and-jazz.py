"""The net knows notes, not intervals, so it must hear the licks in A: three semitones down."""

practice = [lick.transposed(-3) for lick in licks[:150]]
mine = jazz.student(practice)
mine.train(epochs=20)

exercise.check(mine)
