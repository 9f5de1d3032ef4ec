// Package apierror makes the gRPC status errors that all parts of the gateway return.
package apierror

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/ebb-scheduler/ebb/services/internal/runtime/bus"
)

// RetryAfterHeader tells a client how many seconds to wait before it repeats a call.
const RetryAfterHeader = "retry-after"

// ErrStopping ends the calls that are still open when the gateway shuts down.
var ErrStopping = status.Error(codes.Unavailable, "the gateway is stopping")

// Invalid reports a mistake in the request.
func Invalid(format string, args ...any) error {
	return status.Errorf(codes.InvalidArgument, format, args...)
}

// Unavailable reports a failure that is no fault of the request. It returns nil for nil.
func Unavailable(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, context.Canceled):
		return status.FromContextError(err).Err()
	}
	return status.Error(codes.Unavailable, err.Error())
}

// RetryLater refuses a call that is worth repeating, and tells both gRPC and REST clients how long to wait.
func RetryLater(ctx context.Context, wait time.Duration, format string, args ...any) error {
	seconds := strconv.Itoa(int(math.Ceil(wait.Seconds())))
	_ = grpc.SetHeader(ctx, metadata.Pairs(RetryAfterHeader, seconds)) // it fails once the caller has left
	return bus.PutOff(wait, fmt.Sprintf(format, args...))
}
