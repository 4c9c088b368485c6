def main():
    print(3 + 2)  # caught


main()
