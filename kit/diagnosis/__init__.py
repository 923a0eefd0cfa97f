"""The caller's side: verdict, blame and explanation, as functions of the jobs' evidence."""
