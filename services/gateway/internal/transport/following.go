package transport

import (
	"context"
	"net/http"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"
)

const followingKey = "ebb-following"

// BeginFollowing tells the caller that the request is good, since the first message may be hours away.
func BeginFollowing(stream grpc.ServerStream) error {
	return stream.SendHeader(metadata.Pairs(followingKey, "true"))
}

// flushFollowing passes that on over REST. It is called with no message as a stream begins.
func flushFollowing(ctx context.Context, w http.ResponseWriter, message proto.Message) error {
	if md, _ := runtime.ServerMetadataFromContext(ctx); message != nil || md.HeaderMD[followingKey] == nil {
		return nil
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(http.StatusOK)
	return http.NewResponseController(w).Flush()
}

// singleStatus drops a second status, which grpc-gateway writes when a stream fails before its
// first message, and which net/http would log. The error is still the stream's last line.
type singleStatus struct {
	http.ResponseWriter
	written bool
}

func (w *singleStatus) WriteHeader(code int) {
	if !w.written {
		w.written = true
		w.ResponseWriter.WriteHeader(code)
	}
}

func (w *singleStatus) Unwrap() http.ResponseWriter { return w.ResponseWriter }
