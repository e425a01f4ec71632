def run(request):
    return "Hello"
