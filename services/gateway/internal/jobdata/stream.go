// Package jobdata opens the size-limited JetStream streams for job data that must stay out of the permanent event log.
// Its subpackages store jobs' output and environments in these streams.
package jobdata

import (
	"context"
	"errors"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	leastBytes                              = 16 << 20
	insufficientStorage jetstream.ErrorCode = 10047
)

// OpenStream opens a stream, making it first if there is none. A disk that cannot spare its MaxBytes gets
// a smaller cap. An operator may resize it afterwards.
func OpenStream(ctx context.Context, js jetstream.JetStream, config jetstream.StreamConfig) (jetstream.Stream, error) {
	stream, err := js.Stream(ctx, config.Name)
	for ; config.MaxBytes >= leastBytes && (errors.Is(err, jetstream.ErrStreamNotFound) || tooLarge(err)); config.MaxBytes /= 4 {
		stream, err = js.CreateStream(ctx, config)
	}
	return stream, err
}

func tooLarge(err error) bool {
	refused, ok := errors.AsType[*jetstream.APIError](err)
	return ok && refused.ErrorCode == insufficientStorage
}
