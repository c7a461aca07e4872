# Turns Ratewell's 403 into 429, and needs no snippet annotations. This replaces any snippets of
# the same names, so merge yours in first:
#
#   kubectl -n ingress-nginx patch configmap ingress-nginx-controller --patch-file controller.yaml
#
# A location with an error_page inherits none, so if this ConfigMap has custom-http-errors, move
# that to each Ingress's annotation.

data:
  location-snippet: |
    auth_request_set $ratewell_verdict   $upstream_http_ratewell_verdict;
    auth_request_set $ratewell_retry     $upstream_http_retry_after;
    auth_request_set $ratewell_state     $upstream_http_ratelimit;
    auth_request_set $ratewell_policy    $upstream_http_ratelimit_policy;
    auth_request_set $ratewell_limit     $upstream_http_x_ratelimit_limit;
    auth_request_set $ratewell_remaining $upstream_http_x_ratelimit_remaining;
    auth_request_set $ratewell_reset     $upstream_http_x_ratelimit_reset;
    error_page 403 = @ratewell_denied;
  server-snippet: |
    location @ratewell_denied {
      if ($ratewell_verdict != denied) { return 403; }
      add_header Retry-After           $ratewell_retry     always;
      add_header RateLimit             $ratewell_state     always;
      add_header RateLimit-Policy      $ratewell_policy    always;
      add_header X-RateLimit-Limit     $ratewell_limit     always;
      add_header X-RateLimit-Remaining $ratewell_remaining always;
      add_header X-RateLimit-Reset     $ratewell_reset     always;
      return 429;
    }
