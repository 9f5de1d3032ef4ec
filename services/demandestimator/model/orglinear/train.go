package orglinear

import (
	"maps"
	"math/rand/v2"
)

// These bound the work of one Train, however much data there is.
const (
	batchSize = 32
	// An epoch draws as many examples as there are, up to a limit that grows with the series.
	batchesPerSeries = 16
	minBatches       = 32
	maxBatches       = 1024
	maxValidation    = 8192 // examples

	maxEpochs = 6
	// patience is how many epochs in a row may fail to improve on the best.
	patience = 2
)

// Train returns a new model, trained on from the receiver's weights. The receiver and the data are
// not changed, so it may run on another goroutine while the receiver predicts. If the data is too
// little to learn from, the new model equals the old.
func (m *Model) Train(data []Series, calendar Calendar) *Model {
	next := *m
	set := newTrainingSet(data, calendar)
	if len(set.training) < batchSize || len(set.validation) == 0 {
		return &next
	}
	next.trainings++
	random := rand.New(rand.NewPCG(m.seed, next.trainings))
	next.weights, next.pools, next.organizations = m.weights.clone(), maps.Clone(m.pools), maps.Clone(m.organizations)
	for _, t := range set.timelines {
		enrol(next.pools, &next.weights.pools, t.Pool, random)
		enrol(next.organizations, &next.weights.organizations, t.Organization, random)
		set.identities = append(set.identities, next.identify(t.Key))
	}
	next.weights = fit(next.weights, set, random)
	next.folded.fold(next.weights)
	return &next
}

// fit descends from w, which it changes, and returns the weights that did best on the validation
// examples. Those may be the ones that it began with.
func fit(w *weights, set *trainingSet, random *rand.Rand) *weights {
	objective, optimizer, gradient := &objective{weights: w}, newAdam(w), w.zeros()
	groups := gradient.groups()
	validation := set.heldOut(maxValidation, random)
	batches := max(minBatches, min(len(set.training)/batchSize, batchesPerSeries*len(set.timelines), maxBatches))

	best, bestLoss, bestEpoch := w.clone(), objective.loss(validation, nil), 0
	var batch [batchSize]example
	for epoch := 1; epoch <= min(maxEpochs, bestEpoch+patience); epoch++ {
		for range batches {
			set.draw(&batch, random)
			objective.loss(batch[:], gradient)
			optimizer.step(groups)
		}
		if loss := objective.loss(validation, nil); loss < bestLoss {
			best, bestLoss, bestEpoch = w.clone(), loss, epoch
		}
	}
	return best
}
