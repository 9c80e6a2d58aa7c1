from django.urls import include, path

from frontend.views import changes, clusters, cost, downloads, estimate, home, trace, trace_list, uploads

urlpatterns = [
    path("", home.home, name="home"),
    path("workspace/switch/", home.switch_workspace, name="switch-workspace"),
    path("upload/", uploads.new_upload, name="upload"),
    path("upload/<uuid:pk>/", uploads.upload, name="upload-state"),
    path("upload/<uuid:pk>/progress/", uploads.upload_progress, name="upload-progress"),
    path("upload/<uuid:pk>/discard/", uploads.discard_upload, name="upload-discard"),
    path("traces/", trace_list.trace_list, name="traces"),
    path("traces/traces.jsonl", downloads.traces_as_json_lines, name="traces-jsonl"),
    path("traces/traces.csv", downloads.traces_as_csv, name="traces-csv"),
    path("traces/change/", changes.change_traces, name="traces-change"),
    path("traces/<uuid:pk>/", trace.trace, name="trace"),
    path("traces/<uuid:pk>/trace.json", trace.trace_as_json, name="trace-json"),
    path("traces/<uuid:pk>/tasks.csv", trace.trace_as_csv, name="trace-csv"),
    path("traces/<uuid:pk>/enrich/", changes.enrich_trace, name="trace-enrich"),
    path("traces/<uuid:pk>/report/", trace.report_to_staff, name="trace-report"),
    path("estimate/", estimate.estimate, name="estimate"),
    path("estimate/workflow/", estimate.estimate_workflow, name="estimate-workflow"),
    path("estimate/<uuid:pk>/", estimate.estimate_again, name="estimate-again"),
    path("cost/", cost.cost, name="cost"),
    path("cost/workflow/", cost.cost_workflow, name="cost-workflow"),
    path("cost/<uuid:pk>/", cost.cost_again, name="cost-again"),
    path("clusters/", clusters.clusters, name="clusters"),
    path("clusters/<int:number>/", clusters.cluster, name="cluster"),
    path("", include("frontend.accounts.urls")),
]
