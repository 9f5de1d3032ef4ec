package work

// A Trace names the span that a job's attempts descend from. The zero Trace is that of a job whose
// submission was not sampled. No decision looks at it.
type Trace struct {
	ID   [16]byte
	Span [8]byte
}
