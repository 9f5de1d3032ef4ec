package work

// WhyNotRequeued says what rules out requeueing a job by request. It is empty if nothing does.
func WhyNotRequeued(noRequeue, interactive bool) string {
	switch {
	case interactive:
		return "it is an interactive job"
	case noRequeue:
		return "it was submitted with --no-requeue"
	}
	return ""
}

// WhyNotRequeued says the same of a job with this contract.
func (s Spec) WhyNotRequeued() string {
	return WhyNotRequeued(!s.Requeue, s.Interactive() && s.Workspace == nil)
}

// Interactive reports whether a person is at the job: it has a terminal, or is an allocation of salloc or srun.
func (s *Spec) Interactive() bool {
	return s.Terminal.Exists() || (s.Slurm != nil && s.Slurm.Allocation)
}
