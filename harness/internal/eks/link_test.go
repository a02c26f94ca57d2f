package eks

import (
	"context"
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestOnlyACallThatGetsNoAnswerIsABreak(t *testing.T) {
	ctx, giveUp := context.WithCancel(t.Context())
	defer giveUp()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/cut":
			panic(http.ErrAbortHandler)
		case "/slow":
			giveUp()
			<-r.Context().Done()
		}
		w.WriteHeader(http.StatusInternalServerError)
	}))
	defer server.Close()
	for _, test := range []struct {
		path   string
		breaks int64
	}{{"/refused", 0}, {"/cut", 1}, {"/slow", 0}} {
		var link Link
		request, _ := http.NewRequestWithContext(ctx, http.MethodPost, server.URL+test.path, nil)
		if response, err := link.watch(http.DefaultTransport).RoundTrip(request); err == nil {
			_ = response.Body.Close()
		}
		if link.Breaks() != test.breaks {
			t.Errorf("%s made %d breaks", test.path, link.Breaks())
		}
	}
}
