package work

// Broken reports whether the cluster took the attempt back before its guarantee ran out.
// A broken attempt is free, however close it came.
func (r Run) Broken() bool {
	return r.Ran() && r.Guarantee > 0 && r.Outcome.ClustersFault() && r.Used() < r.Guarantee
}
