; A small memo for one deep walk over two values, so that shared parts are not walked as a tree. It is a
; table of (walk, a, b, answer) after the word WALKS of context.py. A collision only forgets an entry, and a
; short walk does not touch the table at all.
define internal void @vlad.recall.nothing(ptr %context) nounwind {
  %walks = getelementptr i64, ptr %context, i64 $WALKS
  %visits = getelementptr i64, ptr %walks, i64 1
  %last = load i64, ptr %walks
  %this = add i64 %last, 1
  store i64 %this, ptr %walks
  store i64 0, ptr %visits
  ret void
}

; The answer kept for a and b. If there is none it gives 0, and keeps %answer.
define internal i64 @vlad.recall(ptr %context, i64 %a, i64 %b, i64 %answer) nounwind {
start:
  %walks = getelementptr i64, ptr %context, i64 $WALKS
  %visits = getelementptr i64, ptr %walks, i64 1
  %so.far = load i64, ptr %visits
  %more = add i64 %so.far, 1
  store i64 %more, ptr %visits
  %short = icmp ult i64 %so.far, 64
  br i1 %short, label %none, label %look
look:
  %mixed.b = mul i64 %b, 31
  %mixed = add i64 %a, %mixed.b
  %scrambled = mul i64 %mixed, -7046029254386353131
  %index = lshr i64 %scrambled, 52
  %table = getelementptr i64, ptr %walks, i64 2
  %entry = getelementptr [4 x i64], ptr %table, i64 %index
  %entry.a = getelementptr i64, ptr %entry, i64 1
  %entry.b = getelementptr i64, ptr %entry, i64 2
  %entry.answer = getelementptr i64, ptr %entry, i64 3
  %this = load i64, ptr %walks
  %kept.walk = load i64, ptr %entry
  %kept.a = load i64, ptr %entry.a
  %kept.b = load i64, ptr %entry.b
  %same.walk = icmp eq i64 %kept.walk, %this
  %same.a = icmp eq i64 %kept.a, %a
  %same.b = icmp eq i64 %kept.b, %b
  %same.pair = and i1 %same.a, %same.b
  %found = and i1 %same.walk, %same.pair
  br i1 %found, label %known, label %keep
known:
  %kept = load i64, ptr %entry.answer
  ret i64 %kept
keep:
  store i64 %this, ptr %entry
  store i64 %a, ptr %entry.a
  store i64 %b, ptr %entry.b
  store i64 %answer, ptr %entry.answer
  br label %none
none:
  ret i64 0
}
