package eks

import (
	"net/http"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A Link counts the calls to the API server that got no answer at all. What was
// seen of a node while the harness's own link was down says nothing of that node.
type Link struct{ breaks atomic.Int64 }

// Breaks is the count so far.
func (l *Link) Breaks() int64 { return l.breaks.Load() }

func (l *Link) watch(next http.RoundTripper) http.RoundTripper { return watchedTransport{next, l} }

type watchedTransport struct {
	next http.RoundTripper
	link *Link
}

func (t watchedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.next.RoundTrip(request)
	// A call that its caller gave up on may have been waiting for a node.
	if err != nil && request.Context().Err() == nil {
		t.link.breaks.Add(1)
	}
	return response, err
}

// WrappedRoundTripper lets client-go reach the transport below.
func (t watchedTransport) WrappedRoundTripper() http.RoundTripper { return t.next }

// WatchForever is for informers whose process is not on the lab's clock. A watch
// that the API server ends after minutes of lab time would look to them like one
// that keeps failing, and they would back off in wall time.
func WatchForever(options *metav1.ListOptions) {
	options.TimeoutSeconds = new(int64(30 * 24 * 3600))
}
